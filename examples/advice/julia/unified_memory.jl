# CUDA.jl: moving and placing unified memory. These were checked against the source of CUDA.jl 6.3, and no test runs
# them. `memory` is the CUDA.UnifiedMemory behind an array.
using CUDA

# Example: prefetch_to_gpu
# Fix: Call `CUDA.prefetch(memory; device=gpu)` on the array's unified memory.
# Needs: Julia
function prefetch_to_gpu(slow, memory, gpu, launch)
    if slow
        launch()
    else
        CUDA.prefetch(memory; device=gpu)
        launch()
    end
end

# Example: prefetch_to_cpu
# Fix: Call `CUDA.prefetch(memory; device=CUDA.DEVICE_CPU)` on the array's unified memory.
# Needs: Julia
function prefetch_to_cpu(slow, memory, read_on_host)
    if slow
        synchronize()
        read_on_host()
    else
        CUDA.prefetch(memory; device=CUDA.DEVICE_CPU)
        synchronize()
        read_on_host()
    end
end

# Example: read_mostly
# Fix: Call `CUDA.advise(memory, CUDA.MEM_ADVISE_SET_READ_MOSTLY)` on the array's unified memory.
# Needs: Julia
function read_mostly(slow, memory, take_turns)
    if slow
        take_turns()
    else
        CUDA.advise(memory, CUDA.MEM_ADVISE_SET_READ_MOSTLY)
        take_turns()
    end
end

# Example: keep_on_host
# Fix: To keep it on the host, call `CUDA.advise` with `CUDA.MEM_ADVISE_SET_PREFERRED_LOCATION` and
#   `device=CUDA.DEVICE_CPU`, and with `CUDA.MEM_ADVISE_SET_ACCESSED_BY` for the GPU.
# Needs: Julia
function keep_on_host(slow, memory, gpu, take_turns)
    if slow
        take_turns()
    else
        CUDA.advise(memory, CUDA.MEM_ADVISE_SET_PREFERRED_LOCATION; device=CUDA.DEVICE_CPU)
        CUDA.advise(memory, CUDA.MEM_ADVISE_SET_ACCESSED_BY; device=gpu)
        take_turns()
    end
end
