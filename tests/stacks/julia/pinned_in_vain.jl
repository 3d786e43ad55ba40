# Pins two arrays, and then copies neither.
using CUDA, Solver

function simulate(steps, bytes)
    inputs = CUDA.pin(zeros(UInt8, 2 * bytes))  # pins
    result = CUDA.pin(zeros(UInt8, bytes))
    array = CuArray(bytes)
    for _ in 1:steps
        copyto!(array, inputs[1:bytes])  # uploads
        CUDA.launch()
        result = Array(array)  # downloads
        CUDA.launch()
        Solver.converged(array)
    end
end

simulate(30, 8 << 20)
