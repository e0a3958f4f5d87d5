site_name: tinygraph
theme: readthedocs
exclude_docs: |
  *.py
  *.ipynb
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Lessons:
      - lessons/index.md
      - lessons/logistic-regression.md
      - lessons/deep-learning.md
      - lessons/naive-bayes.md
  - Graphs: [graphs.md, ops.md, checking.md]
  - Pictures: [derivations.md, diagrams.md, plots.md]
  - Models: [models.md, naive-bayes.md, text.md, large-data.md, model-format.md]
  - Without code: [command-line.md, web-app.md]
  - Reference: [api.md, limits.md, benchmarks.md, architecture.md]
