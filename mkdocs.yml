site_name: feedline
site_description: Fast, dependable data loading for deep learning
site_dir: build/manual
strict: true
use_directory_urls: false # so that the pages also open from a folder

theme:
  name: mkdocs
  highlightjs: false # it would come from another site
  navigation_depth: 2

markdown_extensions:
  - codehilite: { noclasses: true, guess_lang: false }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - First steps:
      - Getting started: index.md
      - Coming from DALI: differences.md
      - Coming from the PyTorch DataLoader: from-pytorch.md
  - Pipelines:
      - Defining and running: pipelines.md
      - Epochs and shards: epochs.md
      - DALI's iterators: iterators.md
      - TensorFlow: tensorflow.md
  - Data:
      - Files: files.md
      - Records: records.md
      - Arrays and annotations: arrays-and-annotations.md
      - Video: video.md
      - Audio: audio.md
      - Remote storage: remote.md
      - Your own: own-data.md
  - Operators:
      - Reference: operators.md
      - Geometry: geometry.md
      - Colour and filters: colour-and-filters.md
      - Warps and boxes: warps-and-boxes.md
      - Expressions: expressions.md
      - Conditionals: conditionals.md
      - Your own: own-operators.md
  - Trouble:
      - Bad data: bad-data.md
      - Checking files: check.md
      - Preview: preview.md
      - Profiling: profiling.md
      - Limits and stored formats: limits.md
  - Speed:
      - Performance: performance.md
      - The JPEG fast path: jpeg.md
      - GPU: gpu.md
      - Many machines: many-machines.md
  - Project:
      - Architecture: architecture.md
      - Contributing: contributing.md
