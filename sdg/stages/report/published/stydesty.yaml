paper: Liu et al. 2024 (StyDeSty)
caveat: >-
  The authors' code keeps the checkpoint that scores best on the target domains, which favours its figures.
  No run of sdg sees a target domain.
tables:
  - name: Table 1 (32 px)
    dataset: digits
    backbone: lenet
    remark: >-
      The releases of ADA and M-ADA train a LeNet with two hidden dense layers. The baselines here have one, and
      stydesty and l2d have a second in their Gaussian head.
    cells:
      mnist: [svhn, mnist_m, syn, usps]
    columns:
      - {method: erm, values: [27.83, 52.72, 39.65, 76.94]}
      - {method: jigen, values: [33.80, 57.80, 43.79, 77.15]}
      - {method: rsc, values: [31.04, 46.62, 34.81, 64.42]}
      - {method: mmld, values: [26.41, 51.51, 38.33, 75.04]}
      - {method: ada, values: [35.51, 60.41, 45.32, 77.26]}
      - {method: m-ada, values: [42.55, 67.94, 48.95, 78.53]}
      - {method: me-ada, values: [42.56, 63.27, 50.39, 81.04]}
      - {method: mixstyle, values: [32.29, 53.48, 42.35, 81.17]}
      - {method: l2d, values: [62.86, 87.30, 63.72, 83.97]}
      - {method: stydesty, values: [67.48, 90.75, 69.40, 87.64]}

  - name: Table 2 (224 px)
    dataset: pacs
    backbone: resnet18
    remark: >-
      The authors' only ResNet-18 script, from photo, weighs the feature distance by 0 and the likelihood by 0.001.
      sdg has the paper's weights.
    cells: &each_source
      photo: [art_painting, cartoon, sketch]
      art_painting: [photo, cartoon, sketch]
      cartoon: [photo, art_painting, sketch]
      sketch: [photo, art_painting, cartoon]
    columns:
      - {method: erm, values: [62.26, 27.60, 29.35, 96.29, 61.01, 49.25, 85.27, 63.38, 67.73, 24.73, 22.61, 41.13]}
      - {method: jigen, values: [60.74, 33.40, 43.96, 96.71, 58.40, 51.23, 85.57, 68.90, 63.35, 36.65, 28.61, 41.30]}
      - {method: rsc, values: [67.72, 33.70, 48.00, 92.75, 71.89, 69.43, 85.33, 71.00, 73.30, 44.25, 52.00, 61.86]}
      - {method: mmld, values: [64.59, 30.25, 28.61, 96.47, 55.97, 41.46, 85.33, 62.11, 66.07, 21.13, 18.36, 34.04]}
      - {method: ada, values: [64.31, 34.94, 36.12, 95.81, 67.96, 68.26, 85.99, 68.55, 72.28, 25.33, 27.88, 58.70]}
      - method: me-ada
        values: [65.62, 36.95, 35.10, 95.69, 67.28, 65.31, 84.49, 57.82, 71.82, 26.53, 28.61, 52.89]
        misprint: 74.71 from cartoon and 58.18 overall
      - {method: mixstyle, values: [67.42, 36.34, 38.28, 97.23, 64.66, 54.32, 87.72, 71.59, 63.78, 27.10, 26.20, 52.07]}
      - method: l2d
        values: [68.07, 34.43, 44.69, 96.11, 70.61, 65.08, 86.17, 75.24, 73.40, 48.63, 48.38, 62.88]
        misprint: 53.40 from sketch and 64.50 overall
      - {method: stydesty, values: [72.12, 55.03, 62.61, 94.13, 71.97, 74.09, 87.78, 75.93, 75.87, 58.80, 60.11, 67.75]}

  # The rows of Tables 3 and 5 that repeat Table 2 are left out.
  - name: Table 3 (224 px)
    dataset: pacs
    backbone: resnet18
    cells: &from_photo
      photo: [art_painting, cartoon, sketch]
    columns:
      - {method: stydesty, settings: {stylizer: none}, values: [66.89, 41.64, 37.06]}
      - {method: stydesty, settings: {stylizer: autoaugment}, values: [70.80, 44.50, 50.09]}
      - {method: stydesty, settings: {stylizer: dcgan}, values: [73.54, 47.01, 49.50]}
      - {method: stydesty, settings: {destylizer: none}, values: [69.68, 41.42, 41.33]}
      - {method: stydesty, settings: {destylizer: style-transfer}, values: [70.51, 53.33, 58.39]}
      - {method: stydesty, settings: {alpha: 0}, values: [72.51, 49.70, 56.20]}
      - {method: stydesty, settings: {perceptual: 0}, values: [69.53, 47.35, 52.25]}
      - {method: stydesty, settings: {end_to_end: true}, values: [68.85, 45.65, 55.41]}
      - {method: stydesty, settings: {adversarial: false}, values: [71.58, 53.63, 59.63]}

  - name: Table 4 (224 px)
    dataset: pacs
    backbone: resnet18
    remark: Table 4 prints the same art_painting, cartoon and sketch cells for mmld and ada.
    cells:
      art_painting,cartoon,sketch: [photo]
      cartoon,photo,sketch: [art_painting]
      art_painting,photo,sketch: [cartoon]
      art_painting,cartoon,photo: [sketch]
    columns:
      - {method: erm, values: [96.05, 75.68, 74.02, 69.87]}
      - {method: jigen, values: [96.47, 80.62, 74.71, 72.43]}
      - {method: rsc, values: [93.95, 82.81, 79.74, 83.51]}
      - {method: mmld, values: [96.33, 82.81, 78.33, 75.29]}
      - {method: ada, values: [95.63, 82.81, 78.33, 75.29]}
      - {method: me-ada, values: [95.33, 77.88, 78.58, 78.07]}
      - {method: mixstyle, values: [96.31, 83.11, 79.43, 72.95]}
      - {method: l2d, values: [95.15, 83.69, 80.16, 82.01]}
      - {method: stydesty, values: [95.27, 84.03, 79.86, 82.23]}

  - name: Table 5 (224 px)
    dataset: pacs
    backbone: resnet18
    remark: Table 5 prints only the average from each source.
    cells: *each_source
    by_source: true
    columns:
      - {method: cirl, values: [46.21, 75.64, 78.29, 58.44]}
      - {method: cirl, settings: {cut: any}, values: [54.36, 79.33, 78.99, 60.77]}
      - {method: meta-causal, values: [57.99, 76.18, 77.91, 58.11]}
      - {method: meta-causal, settings: {cut: any}, values: [64.36, 78.46, 79.62, 59.63]}
      - {method: prorandconv, values: [62.89, 76.98, 78.54, 57.11]}
      - {method: prorandconv, settings: {cut: any}, values: [67.98, 81.82, 80.80, 63.15]}

  - name: Table 6 (640×192 px)
    dataset: kitti
    backbone: unet
    caveat: >-
      The paper states no crop, cap or scaling, and its depth code is not released. Its l2d is v-L2D, which has no
      class-conditional terms.
    metrics: [delta1, delta2, delta3, abs_rel, sq_rel, rmse, rmse_log]
    cells:
      vkitti: [kitti]
    columns:
      - {method: erm, values: [0.642, 0.861, 0.944, 0.236, 2.171, 7.063, 0.315]}
      - {method: mixstyle, values: [0.701, 0.887, 0.952, 0.216, 2.155, 6.895, 0.291]}
      - {method: l2d, values: [0.708, 0.892, 0.954, 0.211, 2.103, 6.794, 0.291]}
      - {method: stydesty, values: [0.739, 0.905, 0.958, 0.197, 2.054, 6.684, 0.276]}

  - name: Table 8 (224 px)
    dataset: pacs
    backbone: alexnet
    remark: >-
      The authors' AlexNet is CaffeNet, and sdg's is torchvision's, which has other layers and weights. So the
      figures of Table 8 are for a different network.
    cells: *each_source
    columns:
      - method: erm
        values: [48.19, 43.30, 51.31, 80.24, 61.05, 57.80, 64.91, 49.07, 58.74, 39.88, 31.84, 52.18]
        misprint: 57.88 from cartoon and 53.29 overall
      - {method: jigen, values: [56.10, 43.52, 52.46, 84.07, 65.23, 62.10, 79.58, 58.25, 64.49, 48.74, 37.60, 54.39]}
      - method: rsc
        values: [52.88, 38.69, 48.69, 85.21, 60.54, 58.74, 73.41, 53.65, 63.76, 53.71, 39.94, 54.52]
        misprint: 46.85 from photo, 63.58 from cartoon and 57.00 overall
      - method: mmld
        values: [58.64, 49.87, 50.24, 90.36, 60.49, 51.77, 85.57, 61.72, 61.82, 53.05, 43.51, 61.43]
        misprint: 53.38 from sketch and 60.89 overall
      - {method: ada, values: [53.61, 45.44, 49.02, 81.44, 61.48, 59.94, 68.86, 51.86, 58.56, 38.02, 32.08, 54.95]}
      - {method: me-ada, values: [51.76, 44.67, 50.62, 81.38, 59.68, 58.84, 68.50, 53.17, 56.53, 38.26, 32.37, 55.38]}
      - {method: mixstyle, values: [51.06, 41.42, 48.06, 81.42, 58.81, 56.56, 66.74, 50.53, 57.44, 41.01, 34.53, 55.21]}
      - {method: l2d, values: [58.45, 49.74, 55.82, 87.43, 69.03, 66.38, 76.95, 62.45, 67.07, 46.17, 35.50, 57.98]}
      - {method: stydesty, values: [56.93, 52.73, 64.95, 81.44, 66.81, 69.61, 74.01, 61.52, 69.99, 51.08, 49.56, 62.76]}

  - name: Table 9 (224 px)
    dataset: pacs
    backbone: vgg11
    remark: >-
      The paper searches the eight ReLUs of VGG11, and chooses relu2_1 from photo and cartoon, and relu1_1 from
      art_painting and sketch.
    cells: *each_source
    columns:
      - {method: erm, values: [64.75, 33.15, 29.12, 83.72, 57.68, 42.73, 75.25, 63.28, 54.03, 35.30, 37.74, 57.64]}
      - method: jigen
        values: [47.85, 27.99, 26.80, 85.99, 47.53, 35.81, 77.60, 56.49, 45.41, 40.42, 38.13, 37.46]
        misprint: 47.27 overall
      - {method: rsc, values: [60.11, 35.45, 40.06, 87.78, 64.46, 60.72, 72.69, 57.56, 67.40, 45.09, 50.78, 64.46]}
      - {method: mmld, values: [57.13, 22.44, 17.43, 90.18, 54.82, 46.81, 80.60, 57.28, 50.47, 37.01, 38.33, 44.03]}
      - {method: ada, values: [62.30, 35.71, 31.53, 94.25, 61.52, 52.51, 84.37, 62.84, 59.97, 40.18, 40.43, 62.29]}
      - {method: me-ada, values: [63.62, 35.84, 30.24, 91.86, 68.94, 48.59, 82.40, 61.96, 57.62, 39.94, 38.87, 59.17]}
      - {method: mixstyle, values: [58.60, 19.49, 19.30, 95.22, 52.34, 35.62, 84.74, 58.78, 48.64, 49.97, 38.16, 55.52]}
      - {method: l2d, values: [64.84, 46.12, 53.19, 92.22, 71.54, 64.21, 88.32, 72.80, 64.88, 55.51, 41.26, 58.53]}
      - method: stydesty
        values: [67.53, 50.00, 61.92, 84.97, 69.75, 69.23, 84.13, 72.51, 70.37, 53.95, 52.34, 64.59]
        misprint: 55.96 from sketch and 66.53 overall

  - name: Table 10 (224 px)
    dataset: pacs
    backbone: convnext-t
    remark: The paper cuts ConvNeXt-T at stage2.
    cells: *from_photo
    columns:
      - {method: l2d, values: [60.32, 53.49, 67.76]}
      - {method: stydesty, values: [66.20, 54.98, 74.09]}

  - name: Table 10 (224 px)
    dataset: pacs
    backbone: swin-t
    remark: The paper cuts Swin-T at stage1.
    cells: *from_photo
    columns:
      - {method: l2d, values: [74.80, 49.29, 52.77], misprint: "57.95"}
      - {method: stydesty, values: [72.92, 52.93, 61.26]}

  - name: Table 11
    dataset: domainnet
    backbone: resnet18
    cells:
      real: [clipart, infograph, painting, quickdraw, sketch]
    columns:
      - {method: l2d, values: [38.69, 12.04, 38.40, 6.53, 30.12]}
      - {method: stydesty, values: [42.93, 12.79, 40.72, 6.78, 32.67]}
