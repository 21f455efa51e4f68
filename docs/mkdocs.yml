site_name: rglm
# The pages link to one another as they lie in the repository, so the site is built from its root.
docs_dir: ..
site_dir: ../../rglm-site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  !/vignettes/
  *.py
  *.yml
  __pycache__/
nav:
  - README.md
  - Starting:
      - docs/from-r.md
      - docs/formulas.md
  - Models:
      - docs/families.md
      - docs/several-parts.md
      - docs/mixed.md
      - docs/smooths.md
      - docs/absorbed.md
      - docs/penalties.md
  - Manual:
      - docs/after-the-fit.md
      - docs/saving.md
      - docs/differences.md
      - docs/limits.md
      - docs/performance.md
      - docs/reference.md
  - Vignettes:
      - vignettes/coming-from-r.md
      - vignettes/counts.md
      - vignettes/binary.md
      - vignettes/experiment.md
      - vignettes/clustered.md
      - vignettes/additive.md
      - vignettes/validation.md
      - vignettes/insurance.md
      - vignettes/categories.md
      - vignettes/exponential-family.md
      - vignettes/large-data.md
  - CHANGELOG.md
  - CONTRIBUTING.md
  - docs/architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            inherited_members: false
            docstring_options: {warn_missing_types: false}
