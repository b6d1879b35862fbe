# khepera run examples/light.yaml
task: light.py
runs: 10
trials: 40
arena:
  balls: 0
  stick: null
  lights: [{x_mm: 350, y_mm: 350}]
learners: [handcrafted, random, default, q-learning]
