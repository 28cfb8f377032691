project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default # loads no web font
    css: site.css
    toc: true
    tbl-colwidths: false
    grid:
      body-width: 950px
    html-math-method: mathml # needs no script and no network

website:
  title: spectral_ssnc
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Home
        href: index.qmd
      - 800_which_model.ipynb
      - section: Tutorials
        contents: "80[1-9]*.ipynb"
      - section: Derivations
        contents:
          - section: 0 Ground
            contents: "0*.ipynb"
          - section: 1 The block model
            contents: "1*.ipynb"
          - section: 2 Spectral filters
            contents: "2*.ipynb"
          - section: 3 NodeClassifier
            contents: "3[0-8]*.ipynb"
          - section: 4 In and out
            contents:
              - auto: "39*.ipynb"
              - auto: "4*.ipynb"
          - section: 5 Evaluation
            contents: "5*.ipynb"
      - section: Studies
        contents: "6*.ipynb"
      - section: Measurements
        contents: "7*.ipynb"
      - api.qmd
