using NoGrad, Test

const LINE = (input=[1], layers=[(type="dense", out=1)], loss="mse")
line(; options...) = NoGrad.Problem(LINE, Float32[0 1], [1 3]; options...)

@testset "NoGrad" begin
    @testset "losses from many threads allocate nothing" begin
        problem, Θ, batch, found = line(), Float32[2 0; 1 0], [2], zeros(2000)
        Threads.@threads for i in eachindex(found)
            found[i] = NoGrad.loss(problem, view(Θ, :, 2))
            i % 500 == 0 && GC.gc()
        end
        @test all(==(5), found)
        @test NoGrad.losses(problem, Θ) == [0, 5]
        @test problem([0.0, 0.0]; batch) == 9
        out, x = zeros(Float32, 1, 2), Float32[3 4]
        used(problem, Θ, batch, out, x) = @allocated (NoGrad.loss(problem, view(Θ, :, 1); batch); NoGrad.act!(out, problem.model, Θ, x); nothing)
        used(problem, Θ, batch, out, x)
        @test used(problem, Θ, batch, out, x) == 0
        @test out == [7 0]
    end

    include("data.jl")

    @testset "classes count from 1" begin
        model = NoGrad.Model((input=[2], layers=["activation"], loss="cross-entropy"))
        @test NoGrad.Problem(model, [0.0; log(3);;], [2])(Float32[]) ≈ -log(0.75) rtol = 1e-6
        @test NoGrad.Problem(model, [0.0; log(3);;], [false; true;;])(Float32[]) ≈ -log(0.75) rtol = 1e-6
        @test_throws "from 1 to 2" NoGrad.Problem(model, zeros(2, 1), [0])
    end

    @testset "Flux's convolution is a true one" begin
        model = NoGrad.Model("input: [1, 3]\nlayers: [{type: conv, out: 1, kernel: 2}]"; layout=:flux)
        @test vec(NoGrad.predict(model, [1, 10, 0], reshape([1, 2, 3], 3, 1, 1))) == [12, 23]
        problem = NoGrad.Problem((input=[2], layers=[(type="dense", out=2, bias=false)], loss="mse"), [1 0; 0 1], [1 2; 3 4]; layout=:flux)
        @test NoGrad.search(problem; algo=:cmaes, evals=3000).best ≈ [1, 3, 2, 4] atol = 1e-3
    end

    @testset "a problem prepares inputs, and may be copied" begin
        problem = NoGrad.Problem((input=[1], layers=[(type="dense", out=1)], loss="mse"), [10 20], [0 1]; standardize=true)
        @test NoGrad.predict(deepcopy(problem), [1, 0], [10 20]) ≈ [-1 1]
        @test NoGrad.loss.(problem, [[0.5, 0.5], [0, 0]]) ≈ [0, 0.5]
        @test issubset((:best, :loss), propertynames(NoGrad.search(problem; algo=:cmaes)))
    end

    @testset "errors" begin
        @test_throws "has 1 parameters; expected 2" line()([1])
        @test_throws "expected 1 to 2" line()([1, 2]; batch=[0])
        @test_throws "did you mean \"evals\"" NoGrad.search(line(); eval=10)
        @test_throws DomainError NoGrad.search(v -> sqrt(-1), [0])
    end

    @testset "a function's run survives its exception" begin
        bowl(v) = sum(abs2, v .- 3)
        calls, out = Ref(0), joinpath(mktempdir(), "run")
        @test_throws DomainError NoGrad.search(v -> (calls[] += 1) == 100 ? sqrt(-1) : bowl(v), zeros(3); evals=300, out)
        @test_throws "is the run of a function" NoGrad.resume(out)
        @test NoGrad.resume(out, bowl).best == NoGrad.search(bowl, zeros(3); evals=300).best
    end

    @testset "metrics" begin
        bowl(v) = Dict("loss" => sum(abs2, v), "low" => 1.5 - v[1])
        found = NoGrad.search(bowl, [3, 3]; constraints=["low"], integer=[true, false], evals=5000)
        @test found.best ≈ [2, 0] atol = 1e-3
        @test found.metrics.low == -0.5
        archive = NoGrad.search(Θ -> (; loss=vec(sum(abs2, Θ; dims=1)), x=Θ[1, :]), [0, 0]; descriptors=(x=(0, 4),), cells=4, vectorized=true, evals=20_000)
        @test archive.members[1, :] ≈ [0, 1, 2, 3] atol = 0.1
        @test archive.metrics.x == archive.members[1, :]
        walk = Dict("simulator" => Dict("steps" => 3, "params" => Dict("pace" => []), "start" => "far = 0", "step" => "far += pace\nloss = 1"), "metrics" => "reach = far")
        @test NoGrad.metrics(NoGrad.Problem(walk), [1 2]) == (; loss=[3, 3], reach=[3, 6])
    end

    @testset "the version" begin
        @test NoGrad.version() == pkgversion(NoGrad)
    end

    @testset "a Gaussian" begin
        chains = NoGrad.sample(Θ -> vec(sum(abs2, Θ .- 2; dims=1)) ./ 2, [0]; vectorized=true, steps=5000)
        @test size(chains.draws) == (1, 5000, 4)
        @test sum(chains.draws) / 20_000 ≈ 2 atol = 0.1
    end

    @testset "the example and the manual" begin
        example = Module()
        Base.include(example, joinpath(@__DIR__, "..", "examples", "mutate.jl"))
        @test minimum(@invokelatest getproperty(example, :reached)) < 0.1
        page = read(joinpath(@__DIR__, "..", "..", "..", "docs", "julia.md"), String)
        code = join(m[1] for m in eachmatch(r"```julia\n(.*?)```"s, page))
        mktempdir(dir -> cd(() -> include_string(Module(), code), dir))
        @test count("@assert", code) == 3
    end

    Sys.islinux() && include("signals.jl")
end

@testset "a recurrent policy's state" begin
    model = NoGrad.Model((input=[1], layers=[(type="memory", shape=[1], next="mean"), (type="formula", name="mean", code="(x + input) / 2")]))
    out, state = zeros(Float32, 1, 2), Float32[4 2]
    @test NoGrad.act!(out, model, Float32[], [0 6], state) == [2 4] == state
    @test_throws Exception NoGrad.act!(out, model, Float32[], [0 6])
end

@testset "a model goes out as ONNX and comes back" begin
    path = joinpath(mktempdir(), "line.onnx")
    NoGrad.export_onnx(NoGrad.Model((input=[1], layers=[(type="dense", out=1)],)), [2, 1], path)
    @test NoGrad.predict(NoGrad.Model(path), [2, 1], [3 4]) == [7 9]
end
