project:
  type: website
  output-dir: _docs
  pre-render: python ../tools/reference_pages.py # runs in _proc, where nbdev has put the pages
  resources: names.json

format:
  html:
    theme: default # loads no web font
    css: site.css
    filters: [links.lua, brackets.lua]
    include-after-body: search.html
    toc: false # a page is short, and its code needs the width; the reference has one
    tbl-colwidths: false
    code-overflow: wrap
    grid:
      sidebar-width: 270px
      body-width: 1000px
      margin-width: 200px
    html-math-method: mathml # needs no script and no network

website:
  title: spectral_ssnc
  page-navigation: true
  search: true
  page-footer: >-
    After [Zhou, Li and Zhang (2020)](https://arxiv.org/abs/1911.00197)
    and [Vinas and Amini (2023)](https://arxiv.org/abs/2310.05250)
  # The reader's order, not that of the imports. A new notebook joins the chapter of its number; to move one, add its
  # name both to the !(…) that it leaves and to the @(…) that it joins. tools/check_site.py fails unless each is here once.
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Home
        href: index.qmd
      - section: Tutorials
        contents: "8*.ipynb"
      - section: Theory
        contents:
          - notation.qmd
          - section: The block model
            contents: "1??_!(factor_graphs|lanes|schedule|sweeps|gpu_sweeps|engine|gpu_engine).ipynb"
          - section: Spectral filters
            contents:
              - auto: "0??_matrices*.ipynb"
              - auto: "2[02-9]?_*.ipynb"
      - section: The automatic model
        contents:
          - section: Views and learners
            contents: "3[01]?_!(layout|node_data|data|members|steps).ipynb"
          - section: Labels, and the ensemble
            contents: "3[23]?_*.ipynb"
          - section: Grading and explaining
            contents:
              - auto: "0??_@(folds|cross_fitting)*.ipynb"
              - auto: "34?_!(footprint|auto_model).ipynb"
          - section: The estimators
            contents: "3[5-8]?_*.ipynb"
      - section: Studies
        contents:
          - auto: "60?_*.ipynb"
          - section: The block model's paper
            contents: "61?_*.ipynb"
          - section: The kernel paper
            contents: "62?_*.ipynb"
          - section: Our own
            contents: "6[3-9]?_*.ipynb"
          - section: Measurements
            contents: "7*.ipynb"
          - section: Data, splits and peers
            contents: "5??_!(evaluation|package).ipynb"
      - section: Reference
        contents:
          - commands.qmd
          - api.qmd
          - auto: "api_*.qmd"
          - section: Rules and formats
            contents:
              - auto: "0??_@(progress|roles|typed_tables|graph|matching|labels|label_sets|positives|quantities|features|estimator)*.ipynb"
              - auto: "39?_@(formats|label_kinds)*.ipynb"
              - auto: "4??_@(label_values|reading|writing|assessment|plots|report|model_file|keys|read_database)*.ipynb"
      - section: Internals
        contents:
          - section: Graphs, features and numerics
            contents: "0??_!(matrices|folds|cross_fitting|progress|roles|typed_tables|graph|matching|labels|label_sets|positives|quantities|features|estimator).ipynb"
          - section: Inside belief propagation
            contents: "1??_@(factor_graphs|lanes|schedule|sweeps|gpu_sweeps|engine|gpu_engine)*.ipynb"
          - section: Inside the spectral filters
            contents: "21?_*.ipynb"
          - section: Inside the automatic model
            contents: "3[0-4]?_@(layout|node_data|data|members|steps|footprint|auto_model)*.ipynb"
          - section: Files and commands
            contents:
              - auto: "39?_!(formats|label_kinds).ipynb"
              - auto: "4??_!(label_values|reading|writing|assessment|plots|report|model_file|keys|read_database).ipynb"
          - section: The package
            contents: "5??_@(evaluation|package)*.ipynb"
