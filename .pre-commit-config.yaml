# The checks that CI runs before its tests, with the same pinned tools. Turn it on with .envs/dev/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - id: python
        name: ruff, mypy and the order of imports
        entry: python3 scripts/lint.py python
        language: system
        pass_filenames: false
        files: \.(py|ipynb|toml)$
      - id: labextension
        name: eslint, tsc and the built lab extension
        entry: python3 scripts/lint.py labextension
        language: system
        pass_filenames: false
        files: ^labextension/
