description: "StyDeSty, Table 6: depth, from vKITTI to KITTI; for a GPU"
dataset: kitti
experiments:
  - sources: [vkitti]
    settings: {backbone: unet, steps: 50000}
    rows:
      - {method: erm}
      - {method: mixstyle}
      - {method: l2d}
      - {method: stydesty, cut: encoder, steps: 10000}
