- dataset: pacs
  backbone: resnet18
  protocol: single-source
  note: >-
    Published: Liu et al. 2024 (StyDeSty), Table 2, at 224 px. The authors' code keeps the checkpoint that scores
    best on the target domains, which favours its figures. No run of sdg sees a target domain.
  cells:
    photo: [art_painting, cartoon, sketch]
    art_painting: [photo, cartoon, sketch]
    cartoon: [photo, art_painting, sketch]
    sketch: [photo, art_painting, cartoon]
  columns:
    erm:
      when: {method: erm}
      values: [62.26, 27.60, 29.35, 96.29, 61.01, 49.25, 85.27, 63.38, 67.73, 24.73, 22.61, 41.13]
    jigen:
      when: {method: jigen}
      values: [60.74, 33.40, 43.96, 96.71, 58.40, 51.23, 85.57, 68.90, 63.35, 36.65, 28.61, 41.30]
    rsc:
      when: {method: rsc}
      values: [67.72, 33.70, 48.00, 92.75, 71.89, 69.43, 85.33, 71.00, 73.30, 44.25, 52.00, 61.86]
    mmld:
      when: {method: mmld}
      values: [64.59, 30.25, 28.61, 96.47, 55.97, 41.46, 85.33, 62.11, 66.07, 21.13, 18.36, 34.04]
    ada:
      when: {method: ada}
      values: [64.31, 34.94, 36.12, 95.81, 67.96, 68.26, 85.99, 68.55, 72.28, 25.33, 27.88, 58.70]
    me-ada:
      when: {method: me-ada}
      values: [65.62, 36.95, 35.10, 95.69, 67.28, 65.31, 84.49, 57.82, 71.82, 26.53, 28.61, 52.89]
    mixstyle:
      when: {method: mixstyle}
      values: [67.42, 36.34, 38.28, 97.23, 64.66, 54.32, 87.72, 71.59, 63.78, 27.10, 26.20, 52.07]
    l2d:
      when: {method: l2d}
      values: [68.07, 34.43, 44.69, 96.11, 70.61, 65.08, 86.17, 75.24, 73.40, 48.63, 48.38, 62.88]
    stydesty:
      when: {method: stydesty}
      values: [72.12, 55.03, 62.61, 94.13, 71.97, 74.09, 87.78, 75.93, 75.87, 58.80, 60.11, 67.75]
