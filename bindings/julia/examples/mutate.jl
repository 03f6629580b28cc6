# Many threads of mutate!(θ); loss(θ) on a small CNN, which learns whether a bar in a noisy image lies or stands.
#
#     julia -t auto --project=bindings/julia bindings/julia/examples/mutate.jl
using NoGrad

model = """
input: [1, 8, 8]
layers:
  - {type: conv, out: 4, kernel: 3, act: relu}
  - {type: maxpool, kernel: 6}
  - {type: flatten}
  - {type: dense, out: 2}
loss: cross-entropy
"""

x, y = 0.2f0 .* randn(Float32, 8, 8, 1, 256), rand(1:2, 256)
for i in eachindex(y)
    selectdim(view(x, :, :, 1, i), y[i], rand(2:7)) .+= 1
end
problem = NoGrad.Problem(model, x, y)

"Changes one parameter, and returns what undoes that."
function mutate!(θ)
    i = rand(eachindex(θ))
    old = θ[i]
    θ[i] += 0.1f0 * randn(Float32)
    i, old
end

function climb!(θ, problem, steps)
    best = NoGrad.loss(problem, θ)
    for _ in 1:steps
        i, old = mutate!(θ)
        loss = NoGrad.loss(problem, θ) # no allocation
        loss < best ? (best = loss) : (θ[i] = old)
    end
    best
end

reached = zeros(8)
seconds = @elapsed Threads.@threads for walker in eachindex(reached)
    reached[walker] = climb!(NoGrad.init(problem, walker), problem, 3000)
end
println("losses ", round.(reached; sigdigits=2), " in ", round(seconds; digits=1), " s")
