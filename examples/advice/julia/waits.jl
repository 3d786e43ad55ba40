# CUDA.jl: keeping the GPU's queue full. These were checked against the source of CUDA.jl 6.3, and no test runs them.
using CUDA

# Example: read_once
# Fix: Keep the values in a `CuArray`, as `sum!` does where `sum` reads back, and read them once, after the loop.
# Needs: Julia
function read_once(slow, T, steps, compute)
    if slow
        [T(sum(compute(step))) for step in 1:steps]
    else
        totals = CuArray{T}(undef, steps)
        for step in 1:steps
            sum!(view(totals, step:step), vec(compute(step)))
        end
        Array(totals)
    end
end

# Example: wait_once
# Fix: Use `CUDA.@sync` once, around the whole loop.
# Needs: Julia
function wait_once(slow, steps, compute)
    if slow
        for step in steps
            CUDA.@sync compute(step)
        end
    else
        CUDA.@sync for step in steps
            compute(step)
        end
    end
end

# Example: fill_on_gpu
# Fix: Make the `CuArray` once, before the loop, or fill it on the GPU with `CUDA.fill(value, 1)`.
# Needs: Julia
function fill_on_gpu(slow, values, use)
    if slow
        foreach(value -> use(CuArray([value])), values)
    else
        foreach(value -> use(CUDA.fill(value, 1)), values)
    end
end

# Example: keep_memory
# Fix: Take `CUDA.reclaim()` out of the loop, leave the memory pool on, and reuse arrays with in-place operations.
# Needs: Julia
function keep_memory(slow, steps, compute)
    if slow
        for step in steps
            compute(step)
            CUDA.reclaim()
        end
    else
        foreach(compute, steps)
    end
end
