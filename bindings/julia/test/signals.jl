"Starts signalled.jl, signals it in mid-run, and returns the process with what it has printed since, and its errors."
function stopped(signal, threads, arguments...)
    out, errors = Pipe(), IOBuffer()
    script = joinpath(@__DIR__, "signalled.jl")
    command = `$(Base.julia_cmd()) --project=$(Base.active_project()) --threads=$threads $script $arguments`
    child = run(pipeline(command; stdout=out, stderr=errors); wait=false)
    close(out.in)
    watchdog = Timer(_ -> kill(child, Base.SIGKILL), 120)
    readline(out)
    sleep(0.7)
    kill(child, signal)
    printed = read(out, String)
    wait(child)
    close(watchdog)
    child, printed, String(take!(errors))
end

@testset "$kind of a $target on $threads threads, and signal $signal, which $effect" for (kind, target, threads, signal, effect) in [
    ("search", "model", 1, Base.SIGTERM, "exits"),
    ("search", "function", 4, Base.SIGINT, "exits"),
    ("search", "loss", 1, Base.SIGTERM, "exits"),
    ("sample", "model", 4, Base.SIGINT, "throws"),
    ("sample", "function", 1, Base.SIGTERM, "exits"),
    ("resume", "model", 4, Base.SIGINT, "exits"),
    ("resume", "function", 1, Base.SIGINT, "throws"),
]
    mktempdir() do dir
        folder = joinpath(dir, "run")
        child, printed, errors = stopped(signal, threads, kind, target, effect, folder)
        @test !occursin(r"Segmentation fault|fatal error|Aborted", errors)
        if effect == "throws"
            @test success(child) && printed == "interrupted, with a library that works"
        else
            @test child.termsignal == signal || child.exitcode == 128 + signal
        end
        saved = @test_logs (:warn, r"interrupted") NoGrad.open_run(folder)
        @test saved.evals > (kind == "resume" ? 300 : 0)
    end
end
