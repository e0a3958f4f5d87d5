site_name: tinygraph
theme:
  name: material
  font: false # the reader's own fonts, since nothing may come from the network
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections, toc.integrate]
extra_css: [theme/manual.css]
extra:
  polyfills: [theme/iframe-worker.js] # the offline plug-in would otherwise fetch it
hooks: [docs/theme/lessons.py, docs/theme/mathematics.py]
plugins:
  - offline
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            group_by_category: false
            members_order: [__all__, source]
            filters: ["!^_"]
            docstring_style: null
            line_length: 90
markdown_extensions:
  - attr_list
  - pymdownx.arithmatex: {generic: true, inline_syntax: [], block_syntax: [dollar]}
  - pymdownx.highlight: {line_spans: __line, pygments_lang_class: true} # for wrapping code on a phone
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
exclude_docs: |
  *.py
  __pycache__/
  /lessons/images/
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Lessons:
      - lessons/index.md
      - lessons/logistic-regression.md
      - lessons/deep-learning.md
      - lessons/naive-bayes.md
      - lessons/embeddings.md
      - lessons/convolution.md
      - lessons/sequences.md
      - lessons/second-derivatives.md
      - lessons/generating.md
  - Graphs: [graphs.md, training.md, ops.md, checking.md, compiling.md, gpt2.md]
  - Pictures: [derivations.md, diagrams.md, plots.md]
  - Models: [models.md, naive-bayes.md, text.md, large-data.md, model-format.md]
  - Without code: [command-line.md, web-app.md]
  - Reference: [api.md, limits.md, benchmarks.md, architecture.md]
