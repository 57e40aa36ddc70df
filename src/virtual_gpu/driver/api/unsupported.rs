//! The other calls that cudarc wraps. A program that only links them runs. A program that makes one
//! is stopped, since it might ignore an error code and so leave a wrong count.

use std::io::{self, Write};
use std::process;

/// `EX_UNAVAILABLE` of `sysexits.h`.
const EXIT_CODE: i32 = 69;

/// Ends the program, saying that the driver lacks `feature`.
pub fn exit(feature: &str) -> ! {
    let _ = writeln!(
        io::stderr(),
        "error: the virtual GPU does not implement {feature}, so it cannot count this program"
    );
    process::exit(EXIT_CODE)
}

/// Defines functions that end the program.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> ! {
            exit(concat!("`", stringify!($name), "`"))
        }
    )*};
}

unsupported! {
    cuCtxCreate_v3 cuCtxCreate_v4 cuCtxGetCacheConfig cuCtxGetLimit cuCtxGetStreamPriorityRange
    cuCtxSetCacheConfig cuCtxSetFlags cuCtxSetLimit cuDestroyExternalMemory cuEventElapsedTime
    cuEventElapsedTime_v2 cuExternalMemoryGetMappedBuffer cuFuncGetAttribute cuGraphClone
    cuGraphDestroy cuGraphExecDestroy cuGraphInstantiateWithFlags cuGraphLaunch cuGraphUpload
    cuImportExternalMemory cuLaunchCooperativeKernel cuLaunchHostFunc cuMemAdvise_v2
    cuMemAllocFromPoolAsync cuMemAllocManaged cuMemPoolDestroy cuMemPrefetchAsync_v2
    cuModuleGetGlobal_v2 cuOccupancyAvailableDynamicSMemPerBlock
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    cuOccupancyMaxActiveClusters cuOccupancyMaxPotentialBlockSize
    cuOccupancyMaxPotentialBlockSizeWithFlags cuOccupancyMaxPotentialClusterSize cuProfilerStart
    cuProfilerStop cuStreamAttachMemAsync cuStreamBeginCapture_v2 cuStreamEndCapture cublasDasum_v2
    cublasDgemv_v2 cublasGemmGroupedBatchedEx cublasGetPointerMode_v2 cublasLtCreate cublasLtDestroy
    cublasLtLoggerOpenFile cublasLtLoggerSetLevel cublasLtMatmul cublasLtMatmulAlgoGetHeuristic
    cublasLtMatmulDescCreate cublasLtMatmulDescDestroy cublasLtMatmulDescSetAttribute
    cublasLtMatmulPreferenceCreate cublasLtMatmulPreferenceDestroy
    cublasLtMatmulPreferenceSetAttribute cublasLtMatrixLayoutCreate cublasLtMatrixLayoutDestroy
    cublasLtMatrixLayoutSetAttribute cublasSasum_v2 cublasSetPointerMode_v2 cublasSgemv_v2
    cudaFuncGetAttributes curandGenerate curandGenerateLogNormal curandGenerateLogNormalDouble
    curandGenerateLongLong curandGeneratePoisson curandSetGeneratorOffset nvrtcCompileProgram
    nvrtcCreateProgram nvrtcDestroyProgram nvrtcGetPTX nvrtcGetPTXSize nvrtcGetProgramLog
    nvrtcGetProgramLogSize
}
