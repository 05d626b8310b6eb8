description: "StyDeSty, Tables 9 and 10: VGG11, ConvNeXt-T and Swin-T; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: each
    settings: {backbone: vgg11}
    grid: {method: [erm, jigen, rsc, mmld, ada, me-ada, mixstyle, l2d, stydesty]}
  - sources: [photo]
    grid: {backbone: [convnext-t, swin-t], method: [l2d, stydesty]}
