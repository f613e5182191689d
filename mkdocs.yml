site_name: judgekit
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Otherwise every page would load fonts from Google.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra_css: [docs/manual.css]

markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences
  - toc: {permalink: true}

# These paths start at the repository's root, as docs/hooks.py arranges.
nav:
  - Home: README.md
  - Guides:
      - docs/audit.md
      - docs/labeling.md
      - docs/referee.md
      - docs/judges.md
      - docs/generation.md
  - Method:
      - docs/statistics.md
      - docs/validation.md
  - Reference:
      - docs/input.md
      - docs/results.md
      - docs/settings.md
      - docs/methods.md
      - docs/reference.md
      - exports/README.md
  - Project:
      - analyses/real_study/README.md
      - CHANGELOG.md
      - docs/development.md
