# Keep a pole upright on a cart by pushing left or right. The constants are those of Gymnasium's CartPole-v1.
# Each step survived earns 1, so 500 is the best return.
input: [4]
layers:
  - {type: dense, out: 8, act: tanh}
  - {type: dense, out: 1}
simulator:
  steps: 500
  start: |
    x = uniform(-0.05, 0.05)
    speed = uniform(-0.05, 0.05)
    angle = uniform(-0.05, 0.05)
    spin = uniform(-0.05, 0.05)
  observe: "[x, speed, angle, spin]"
  step: |
    force = where(out[0] > 0, 10, -10)
    shove = (force + 0.05 * spin**2 * sin(angle)) / 1.1
    turn = (9.8 * sin(angle) - cos(angle) * shove) / (0.5 * (4 / 3 - 0.1 * cos(angle)**2 / 1.1))
    x += 0.02 * speed
    speed += 0.02 * (shove - 0.05 * turn * cos(angle) / 1.1)
    angle += 0.02 * spin
    spin += 0.02 * turn
    reward = 1
    done = abs(x) > 2.4 or abs(angle) > 12 * pi / 180
