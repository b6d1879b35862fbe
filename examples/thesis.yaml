# The thesis's two claims: model-based learners beat model-free ones, and learning matches the handcrafted policy.
# Every learner explores by Boltzmann's rule, at one of three temperatures that fall as a state is visited.
seed: 1998
runs: 100
trials: 100
margin: 0.1
learners:
  - handcrafted
  - {name: adp, exploration: boltzmann, temperature: [0.3, 1, 3], cooling: 0.97}
  - {name: artdp, exploration: boltzmann, temperature: [0.3, 1, 3], cooling: 0.97}
  - {name: q-learning, exploration: boltzmann, temperature: [0.3, 1, 3], cooling: 0.97}
  - {name: sarsa, exploration: boltzmann, temperature: [0.3, 1, 3], cooling: 0.97}
