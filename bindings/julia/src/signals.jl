# On Ctrl-C or SIGTERM, Julia sends its main thread SIGUSR2, whose handler makes that thread throw or exit from wherever it is.
# A thread that leaves Go's code in that way crashes at its next call, such as a finalizer's. So the signal is held during a call.
# Julia uses no such signal on macOS or Windows, where only the shortness of calls protects them.

@static if Sys.islinux()
    const SignalSet = NTuple{16,UInt64}
    const SIG_BLOCK, SIG_SETMASK, SIGUSR2 = 0, 2, 12
    const DIVERSION = ntuple(i -> i == 1 ? UInt64(1) << (SIGUSR2 - 1) : UInt64(0), 16)

    "Calls `f`, which must not yield, and lets a signal divert the thread only afterwards."
    @inline function undiverted(f)
        before = Ref{SignalSet}()
        @ccall pthread_sigmask(SIG_BLOCK::Cint, DIVERSION::Ref{SignalSet}, before::Ref{SignalSet})::Cint
        mask = before[]
        try
            f()
        finally
            @ccall pthread_sigmask(SIG_SETMASK::Cint, mask::Ref{SignalSet}, C_NULL::Ptr{Cvoid})::Cint
        end
    end
else
    undiverted(f) = f()
end

"Is `@ccall` for the library's functions. It evaluates the arguments first, since they may take long, or yield."
macro call(call)
    f, arguments = call.args[1].args[1], call.args[1].args[2:end]
    names = [gensym() for _ in arguments]
    values = (:($name = $(argument.args[1])) for (name, argument) in zip(names, arguments))
    typed = (:($name::$(argument.args[2])) for (name, argument) in zip(names, arguments))
    esc(:(let $(values...)
        $undiverted(() -> @ccall $f($(typed...))::$(call.args[2]))
    end))
end
