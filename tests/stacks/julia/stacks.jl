# Calls the driver from each kind of place that Julia has. The size of each copy tells which place it was.
using CUDA, Solver

@inline inlined(bytes) = CUDA.probe(bytes) + 1  # inlined
@noinline descend(depth) = depth == 0 ? CUDA.probe(3) : descend(depth - 1) + 1  # recursive
with_keyword(; bytes) = CUDA.probe(bytes) + 1  # keyword
compare(::Ptr{Cint}, ::Ptr{Cint}) = Cint(CUDA.probe(9) - 9)  # callback
on_foreign_thread(::Ptr{Cvoid}) = (CUDA.probe(10); C_NULL)  # foreign

# Both callers leave the stack pointer in the same place, so only a return address tells them apart.
@noinline shared(bytes) = CUDA.probe(bytes) + 1  # shared
@noinline function take_turns()
    for turn in 1:3
        shared(20 + turn)
        shared(30 + turn)
    end
end

function main()
    CUDA.probe(1)  # plain
    inlined(2)
    descend(20)
    Base.invokelatest(with_keyword; bytes=4)
    Solver.solve(5)  # package
    wait(@async CUDA.probe(6))  # task
    @elapsed CUDA.probe(7)  # macro
    sum(CUDA.probe, [8])  # through Base
    ccall(:qsort, Cvoid, (Ptr{Cint}, Csize_t, Csize_t, Ptr{Cvoid}), Cint[2, 1], 2, 4,
          @cfunction(compare, Cint, (Ptr{Cint}, Ptr{Cint})))
    thread = Ref{Culong}()
    ccall(:pthread_create, Cint, (Ptr{Culong}, Ptr{Cvoid}, Ptr{Cvoid}, Ptr{Cvoid}), thread, C_NULL,
          @cfunction(on_foreign_thread, Ptr{Cvoid}, (Ptr{Cvoid},)), C_NULL)
    while ccall(:pthread_tryjoin_np, Cint, (Culong, Ptr{Cvoid}), thread[], C_NULL) != 0
        sleep(0.01)
    end
    take_turns()
    Threads.@threads :static for number in 1:Threads.nthreads()
        CUDA.probe(40 + number)  # threads
    end
end

main()
CUDA.probe(11)
for bytes in 12:12
    CUDA.probe(bytes)  # top-level loop
end
CUDA.print_expected()
