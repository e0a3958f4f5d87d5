// The options appear above the outcome a moment later, and push it down. So it follows the page for a while.
watch("value", () => {
    const observer = new ResizeObserver(() => {
        const isTyping = document.activeElement.closest(".file-options");
        if (!isTyping) element.querySelector("p")?.scrollIntoView({block: "nearest"});
    });
    [element, element.closest(".row")].forEach((each) => observer.observe(each));
    setTimeout(() => observer.disconnect(), 2000);
})
