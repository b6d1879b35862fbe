trials: 4
block: 2
cost: seconds
max_decisions: 5
robot: {calibration: robot.yaml}
learners: [handcrafted, {name: default, sharing: 2, prior: prior.yaml}, q-learning]
