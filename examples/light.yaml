# khepera run examples/light.yaml
task: light.py
runs: 10
trials: 40
arena:
  width_mm: 600
  height_mm: 600
  balls: 0
  stick: null
  lights: [{x_mm: 450, y_mm: 450}]
learners: [handcrafted, random, default, q-learning]
