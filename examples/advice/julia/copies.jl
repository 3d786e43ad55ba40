# CUDA.jl: faster copies, and fewer. These were checked against the source of CUDA.jl 6.3, and no test runs them.
# Each function takes `use`, which stands for the kernels or the host code that read an array.
using CUDA

# Example: pin_uploads
# Fix: Call `CUDA.pin(host)` once, before the loop, and send it with `copyto!(array, host)`. From pinned memory that
#   call does not wait: call `synchronize()` before you refill the array, and before you let go of it.
# Needs: Julia
function pin_uploads(slow, batches, array, use)
    host = similar(first(batches))
    if slow
        for batch in batches
            host .= batch
            use(copyto!(array, host))
        end
    else
        CUDA.pin(host)
        GC.@preserve host for batch in batches
            host .= batch
            copyto!(array, host)
            synchronize()  # The copy has now read host.
            use(array)
        end
    end
end

# Example: pin_downloads
# Fix: Before the loop, create `host = Array{eltype(array)}(undef, size(array))` and call `CUDA.pin(host)`. In the loop,
#   use `copyto!(host, array)` rather than `Array(array)`.
# Trap: Each copy overwrites the one before. Copy a result that you want to keep.
# Needs: Julia
function pin_downloads(slow, steps, array, compute!, use)
    if slow
        for step in steps
            compute!(array, step)
            use(Array(array))
        end
    else
        host = Array{eltype(array)}(undef, size(array))
        CUDA.pin(host)
        for step in steps
            compute!(array, step)
            copyto!(host, array)  # This direction waits by itself.
            use(host)
        end
    end
end

# Example: pin_source
# Fix: Keep its source in one array, call `CUDA.pin(host)` once, before the loop, and fill it with `host .= batch`. The
#   copy then does not wait: call `synchronize()` before you refill the array, and before you let go of it.
# Needs: Julia
function pin_source(slow, batches, array, use)
    if slow
        foreach(batch -> use(copyto!(array, batch)), batches)
    else
        host = similar(first(batches))
        CUDA.pin(host)
        GC.@preserve host for batch in batches
            host .= batch
            copyto!(array, host)
            synchronize()
            use(array)
        end
    end
end

# Example: pin_destination
# Fix: Keep one array as its destination, and call `CUDA.pin(host)` once, before the loop.
# Needs: Julia
function pin_destination(slow, host, arrays, use)
    if slow
        foreach(array -> use(copyto!(host, array)), arrays)
    else
        CUDA.pin(host)
        foreach(array -> use(copyto!(host, array)), arrays)
    end
end

# Example: send_pinned_array
# Fix: A slice such as `inputs[:, step]` is a new array, which is not pinned. So is a computed result, or a
#   conversion to another element type. Keep one pinned array with the GPU array's size and type, fill it with
#   `host .= ...`, and pass that very array here. The copy then does not wait: call `synchronize()` before you refill
#   the array, and before you let go of it.
# Needs: Julia
function send_pinned_array(slow, inputs, array, use)
    if slow
        CUDA.pin(inputs)
        foreach(step -> use(copyto!(array, inputs[:, step])), axes(inputs, 2))
    else
        host = inputs[:, 1]
        CUDA.pin(host)
        GC.@preserve host for step in axes(inputs, 2)
            host .= @view inputs[:, step]
            copyto!(array, host)
            synchronize()
            use(array)
        end
    end
end

# Example: fill_pinned_array
# Fix: A call such as `Array(array)` makes a new array each time, which is not pinned. Keep one pinned array for the
#   result, and fill it with `copyto!(host, array)`.
# Needs: Julia
function fill_pinned_array(slow, host, arrays, use)
    CUDA.pin(host)
    if slow
        for array in arrays
            host = Array(array)
            use(host)
        end
    else
        for array in arrays
            copyto!(host, array)
            use(host)
        end
    end
end

# Example: pin_once
# Fix: Call `CUDA.pin` once, on an array that you keep and fill in place. After `copyto!(array, host)`, call
#   `synchronize()` before you refill it.
# Needs: Julia
function pin_once(slow, batches, array, use)
    if slow
        for batch in batches
            host = copy(batch)
            CUDA.pin(host)
            GC.@preserve host CUDA.@sync copyto!(array, host)
            use(array)
        end
    else
        host = similar(first(batches))
        CUDA.pin(host)
        GC.@preserve host for batch in batches
            host .= batch
            copyto!(array, host)
            synchronize()
            use(array)
        end
    end
end

# Example: overlap
# Fix: Run alternate steps in two tasks, with `Threads.@spawn`, and give each its own arrays: every task has its own
#   stream. End each task with `synchronize()`.
# Needs: Julia
function overlap(slow, pinned_batches, use)
    if slow
        array = CuArray(first(pinned_batches))
        for batch in pinned_batches
            use(copyto!(array, batch))
        end
        synchronize()
    else
        @sync for turn in 1:2
            Threads.@spawn begin
                own = CuArray(first(pinned_batches))
                for batch in pinned_batches[turn:2:end]
                    use(copyto!(own, batch))
                end
                synchronize()
            end
        end
    end
end

# Example: stay_on_gpu
# Fix: Make the `CuArray` once, before the loop, and let the kernels update it in place. Fetch the result once, after
#   the loop.
# Trap: The host's array no longer changes in the loop. If the host reads or writes it between two kernels, do that
#   on the GPU too, with a broadcast or a kernel.
# Needs: Julia
function stay_on_gpu(slow, steps, host, compute!)
    if slow
        for step in steps
            array = CuArray(host)
            compute!(array, step)
            copyto!(host, array)
        end
    else
        array = CuArray(host)
        for step in steps
            compute!(array, step)
        end
        copyto!(host, array)
    end
end

# Example: send_once
# Fix: If the array has not changed, make its `CuArray` once, before the loop.
# Needs: Julia
function send_once(slow, steps, mask, use)
    if slow
        for _ in steps
            use(CuArray(mask))
        end
    else
        on_gpu = CuArray(mask)
        for _ in steps
            use(on_gpu)
        end
    end
end

# Example: send_nothing
# Fix: If it holds only zeros, send nothing: use `CUDA.zeros(T, dims)`, with the element type.
# Needs: Julia
function send_nothing(slow, T, dims, use)
    if slow
        use(CuArray(zeros(T, dims)))
    else
        use(CUDA.zeros(T, dims))
    end
end

# Example: drop_copy
# Fix: If the array is only read, drop the copy or use `@view`: slicing copies.
# Needs: Julia
function drop_copy(slow, matrix, use)
    if slow
        use(matrix[:, 1])
    else
        use(@view matrix[:, 1])
    end
end

# Example: copy_direct
# Fix: Use `copyto!(target, source)` between the two GPU arrays, with no `Array` between.
# Needs: Julia
function copy_direct(slow, target, source)
    if slow
        copyto!(target, Array(source))
    else
        copyto!(target, source)
    end
end
