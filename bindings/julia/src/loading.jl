# Choosing between the C library's two builds.

const DEPS = joinpath(dirname(@__DIR__), "deps")

"The path of the one in use, and why that cannot use a card, if this is known."
library::String = joinpath(DEPS, "libnograd." * Libdl.dlext)
obstacle::String = ""

# The build with CUDA ends the process if the driver does not start, so this tries the driver first.
function __init__()
    with_cuda = joinpath(DEPS, "libnograd-cuda.so")
    isfile(with_cuda) || return  # The one library then speaks for itself, since it may be the user's own build with CUDA.
    if get(ENV, "NOGRAD_CUDA", "") == "0"
        global obstacle = "NOGRAD_CUDA is 0"
        return
    end
    driver = Libdl.dlopen("libcuda.so.1"; throw_error=false)
    if isnothing(driver)
        global obstacle = "there is no NVIDIA driver"
    elseif (result = ccall(Libdl.dlsym(driver, :cuInit), Cint, (Cuint,), 0)) != 0
        global obstacle = "NVIDIA's driver does not start, or sees no card (CUDA's error $result)"
    elseif isnothing(Libdl.dlopen(with_cuda; throw_error=false))
        global obstacle = "NVIDIA's driver is older than the toolkit that built NoGrad"
    else
        global library = with_cuda
    end
end

function check_device(device)
    startswith(lowercase(string(device)), "cuda") && !isempty(obstacle) && error("`device` is $device, but $obstacle")
end
