description: Every stage of both papers on built-in digits, in a few minutes on two cores
dataset: demo
experiments:
  - sources: [chalk]
    settings: {backbone: lenet, batch_size: 32}
    search: {steps: 60, repeats: 2, batch_size: 16, candidates: [conv1, pool1, pool2]}
    rows:
      - {method: erm, steps: 400}
      - {method: stydesty, steps: 60}
  # Two styles of like polarity: an image blended with its own negative would be blank.
  - sources: ["chalk,collage"]
    settings: {backbone: lenet, batch_size: 32, steps: 400}
    translators: {width: 8, blocks: 2, steps: 500, batch_size: 8, lr: 0.002}
    rows: [{method: erm}, {method: cyclemix}]
