project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default # loads no web font
    css: site.css
    toc: true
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
      - section: Ground
        contents: "0*.ipynb"
      - section: The block model
        contents: "1*.ipynb"
      - section: Spectral filters
        contents: "2*.ipynb"
      - section: NodeClassifier
        contents: "3*.ipynb"
      - section: In and out
        contents: "4*.ipynb"
      - section: Evaluation
        contents: "5*.ipynb"
      - section: Measurements
        contents: "6*.ipynb"
