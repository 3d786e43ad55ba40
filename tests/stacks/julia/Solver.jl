# An installed package that calls CUDA.jl.
module Solver

using CUDA

function residual(bytes; scale=1)
    return CUDA.probe(bytes) * scale  # the library's line
end

@noinline solve(bytes) = residual(bytes; scale=2) + 1

precompile(solve, (Int,))

end
