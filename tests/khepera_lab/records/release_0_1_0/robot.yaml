format: 1
model: "khepera2"
offsets: [64.0, 64.0, 64.0, 64.0, 64.0, 64.0, 64.0, 64.0]
robot: "ada"
gains: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
mm_per_pulse: 0.08
wheel_base_mm: 53.0
ball_gap_mm: 10.8
ball_diameter_mm: 35.0
stick_diameter_mm: 15.0
stick_contrast: 0.77
arm_lowered: 249
arm_carrying: 180
jaw_mm_per_count: 0.27
leash: false
