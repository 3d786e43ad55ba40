# Stands in for CUDA.jl, with the calls that version 6.3 makes to copy, pin and wait. They go to the fake driver.
module CUDA

export CuArray, synchronize

const DRIVER = ENV["FAKE_DRIVER"]
const expected = Dict{Int,Vector{Ptr{Cvoid}}}()
const expected_lock = ReentrantLock()

driver(line) = ccall((:fake_cuda_run, DRIVER), Cvoid, (Cstring,), line)

# Leaves out interpreted frames, which have no address of their own.
remember(bytes, trace) = @lock expected_lock expected[bytes] = filter(entry -> entry isa Ptr, trace)

# Makes a copy that its size identifies, and notes Julia's own view of the same stack.
function probe(bytes)
    line = "copy api=cuMemcpyHtoDAsync_v2 bytes=$bytes"
    remember(bytes, backtrace()); ccall((:fake_cuda_run, DRIVER), Cvoid, (Cstring,), line)
    return bytes
end

function print_expected()
    for (bytes, trace) in expected, frame in stacktrace(trace)
        println(bytes, '\t', frame.func, '\t', frame.file, '\t', frame.line)
    end
end

struct CuArray <: AbstractVector{UInt8}
    bytes::Int
end
Base.size(array::CuArray) = (array.bytes,)

const pinned = IdDict{Any,Nothing}()
kind(host) = haskey(pinned, host) ? "pinned" : "pageable"
copy_time(host) = length(host) ÷ (haskey(pinned, host) ? 50_000 : 1_000)

function pin(host)
    pinned[host] = nothing
    driver("call cuMemHostRegister_v2 address=$(UInt(pointer(host))) bytes=$(length(host))")
    return host
end

synchronize() = driver("call cuStreamSynchronize stream=7")
launch() = driver("kernel api=cuLaunchKernel stream=7 gpu_us=100")

function transfer(api, route, host)
    time = copy_time(host)
    driver("copy api=$api $route stream=7 bytes=$(length(host)) address=$(UInt(pointer(host))) us=$time gpu_us=$time")
end

function Base.copyto!(array::CuArray, host::Vector{UInt8})
    transfer("cuMemcpyHtoDAsync_v2", "src=$(kind(host)) dst=device", host)
    return array
end

function Base.copyto!(host::Vector{UInt8}, ::CuArray)
    synchronize()
    transfer("cuMemcpyDtoHAsync_v2", "src=device dst=$(kind(host))", host)
    synchronize()
    return host
end
Base.copyto_axcheck!(host::Vector{UInt8}, array::CuArray) = copyto!(host, array)

precompile(probe, (Int,))

end
