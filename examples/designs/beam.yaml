# A hollow steel beam, 2 m long, is fixed at one end and carries 5 kN at the other. Lengths are in metres.
simulator:
  steps: 1
  params:
    width: {lower: 0.02, upper: 0.2}
    height: {lower: 0.02, upper: 0.3}
    wall: {lower: 0.002, upper: 0.01}
  step: |
    inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall)**3) / 12
    loss = 7850 * 2 * (width * height - (width - 2 * wall) * (height - 2 * wall))  # the mass in kg
metrics: |
  stress = 5000 * 2 * height / 2 / inertia / 200e6 - 1  # at most 0 if the stress is under 200 MPa
  buckling = maximum(width, height) / wall / 40 - 1     # at most 0 if no side is over 40 walls long
  sag = 1000 * 5000 * 2**3 / (3 * 210e9 * inertia)      # in mm
