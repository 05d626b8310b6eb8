description: "StyDeSty, Table 1: every single-source method on Digits at a full budget; for a GPU"
smaller: digits-small
dataset: digits
seeds: [0, 1, 2]
experiments:
  - sources: [mnist]
    # The run of ADA, M-ADA and ME-ADA in their releases, which puts a round of copies after every 3,200 images.
    settings: {backbone: lenet, batch_size: 32, steps: 10000}
    grid:
      method: [erm, jigen, rsc, mmld, ada, m-ada, me-ada, mixstyle, l2d, randconv, prorandconv, cirl, meta-causal]
  - sources: [mnist]
    settings: {backbone: lenet, batch_size: 128}
    rows: [{method: stydesty, steps: 10000}]
