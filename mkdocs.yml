site_name: covary
strict: true
nav:
  - index.md
  - screening.md
  - networks.md
  - distributions.md
  - densities.md
  - mutual-information.md
  - plots.md
  - input.md
  - command-line.md
  - scaling.md
  - methods.md
  - benchmarks.md
  - moving.md
  - architecture.md
  - reference.md
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            filters: ["!^_"]
            docstring_options:
              warnings: false
