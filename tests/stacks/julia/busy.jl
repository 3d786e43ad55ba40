# Threads compile new callers of the driver while Julia collects garbage and profiles itself. The very last one calls
# from an exit hook.
using CUDA, Profile

function fresh_call(bytes)
    caller = @eval () -> (CUDA.driver($("copy bytes=$bytes")); nothing)
    Base.invokelatest(caller)
end

function main()
    CUDA.driver("init")
    atexit(() -> fresh_call(1000))
    Profile.init(; n=10^6, delay=0.005)
    @profile @sync for task in 0:3
        Threads.@spawn for number in 1:25
            fresh_call(25 * task + number)
            number % 5 == 0 && GC.gc(false)
            sleep(0.01)
        end
    end
    exit(7)
end

main()
