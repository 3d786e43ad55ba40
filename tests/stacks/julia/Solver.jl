# An installed package that calls CUDA.jl.
module Solver

using CUDA

function residual(bytes; scale=1)
    return CUDA.probe(bytes) * scale  # the library's line
end

@noinline solve(bytes) = residual(bytes; scale=2) + 1

converged(array) = isempty(Array(array))  # reads back

precompile(solve, (Int,))

end
