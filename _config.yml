title: exo-lib
author: The exo-lib authors
copyright: "2027"

# The one place that holds the repository's address. The Binder and source buttons follow it.
# YOUR_ACCOUNT is a PLACEHOLDER. Until you set it, the workflow puts in the repository it runs in.
repository:
  url: https://github.com/YOUR_ACCOUNT/exo-lib
  branch: main

only_build_toc_files: true
exclude_patterns: [".*", "_build", "**.ipynb_checkpoints", "results", "dist"]

execute:
  execute_notebooks: force
  timeout: 600
  stderr_output: show

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

launch_buttons:
  binderhub_url: https://mybinder.org
  notebook_interface: jupyterlab

html:
  use_repository_button: true
  use_issues_button: true
  use_multitoc_numbering: false  # each half counts its chapters as its files do

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx.ext.viewcode]
  recursive_update: true
  config:
    html_static_path: [book/_static]
    html_css_files: [book.css]
    # MathJax 3.2.2 (Apache 2.0) is served with the book, so equations need no network.
    mathjax_path: mathjax/tex-svg-full.js
    html_theme_options:
      navbar_persistent: []  # otherwise the menu does not open on a phone
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_execution_show_tb: true
    autodoc_member_order: bysource
    autodoc_typehints: description
    napoleon_use_ivar: true
