# Checks the built Julia package: with a driver, or else with the message that its absence gives.
using NoGrad, Test

loss(device) = NoGrad.losses(NoGrad.Problem((input=[1], layers=[(type="dense", out=1)], loss="mse"), [0 1], [1 3]; device, memory="4MiB"), zeros(2, 1))
@test loss("cpu") == [5]
isempty(ARGS) ? @test(loss("cuda") == [5]) : @test_throws(ARGS[1], loss("cuda"))
