site_name: khepera-lab
site_description: Reinforcement learning on Khepera robots
use_directory_urls: false
exclude_docs: tools/
hooks: [docs/tools/generated_pages.py]
watch: [README.md, CHANGELOG.md]

nav:
  - Home: index.md
  - Tutorials:
      - A first lesson: lesson.md
      - A first study: first-study.md
      - A real robot: robot.md
      - Your own task: own-task.md
  - How-to guides:
      - Run a study: studies.md
      - Calibrate a robot: calibration.md
      - Run sessions on a robot: sessions.md
      - Watch in the browser: view.md
      - Save robot time: robot-time.md
      - Drive from Python: driver.md
      - Test without a robot: emulator.md
      - Use Gymnasium: environment.md
      - Analyse logs and tables: logs.md
      - Read the report: report.md
  - Explanations:
      - Ball and stick: task.md
      - The simulator: simulator.md
      - The default learner: default-learner.md
      - Verdicts and statistics: statistics.md
      - The thesis's two claims: thesis.md
      - Architecture: architecture.md
  - Reference:
      - Built-in tasks: tasks.md
      - Learners: learners.md
      - Planning: planning.md
      - File formats: formats.md
      - Command line: commands.md
      - Python API:
          - What is public: api/index.md
          - khepera: api/khepera.md
          - sim: api/sim.md
          - macros: api/macros.md
          - learning: api/learning.md
          - analysis: api/analysis.md
          - khepera_lab: api/khepera_lab.md
      - Performance: performance.md
      - Glossary: glossary.md
      - Changelog: CHANGELOG.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # so that the pages fetch nothing
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/tools/field_docs.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
