site_name: rglm
# The pages link to one another as they lie in the repository, so the site is built from its root.
docs_dir: ..
site_dir: ../../rglm-site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/docs/
  !/vignettes/
  *.py
  *.yml
  __pycache__/
nav:
  - README.md
  - Manual:
      - docs/from-r.md
      - docs/formulas.md
      - docs/families.md
      - docs/several-parts.md
      - docs/mixed.md
      - docs/smooths.md
      - docs/absorbed.md
      - docs/penalties.md
      - docs/after-the-fit.md
      - docs/differences.md
      - docs/limits.md
      - docs/saving.md
      - docs/performance.md
      - docs/architecture.md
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
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            inherited_members: false
            docstring_options: {warn_missing_types: false}
