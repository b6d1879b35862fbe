runs: 2
trials: 4
cost: seconds
learners: [handcrafted, default, {name: sarsa, epsilon: [0.1, 0.3]}]
