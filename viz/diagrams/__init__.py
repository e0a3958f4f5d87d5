"""A derivation as a diagram.

boxes decides what the boxes and arrows are, and picture what they say, with labels for the words and
summaries for the numbers. arrangement fits them to a slide, dot writes the DOT text, and layout runs
Graphviz. page adds the steps to click through, and diagram is what the user holds.
"""
