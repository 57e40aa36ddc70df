//! Calls that allocate nothing that is counted, and so only have to succeed.
//! The C calling convention lets them leave out the arguments that they ignore.

use crate::output::{Output, write_output};
use crate::status::{SUCCESS, Status};

/// The handle of any object for which this driver keeps no state, such as a stream or an event.
pub const STATELESS_HANDLE: usize = 0x3000;

/// Defines functions that write a handle to their first argument.
macro_rules! give_a_handle {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(handle: Output<usize>) -> Status {
            write_output(handle, || Ok(STATELESS_HANDLE))
        }
    )*};
}

/// Defines functions that only return success.
macro_rules! do_nothing {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> Status {
            SUCCESS
        }
    )*};
}

give_a_handle! {
    cuEventCreate cuStreamCreate cuStreamCreateWithPriority cublasCreate_v2 curandCreateGenerator
    __cudaGetKernel
}

do_nothing! {
    cuCtxDestroy_v2 cuEventDestroy_v2 cuEventQuery cuEventRecord cuFuncSetAttribute
    cuFuncSetCacheConfig cuLaunchKernel cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyHtoD_v2
    cuMemcpyHtoDAsync_v2 cuMemcpyPeerAsync cuMemsetD8_v2 cuMemsetD8Async cuStreamDestroy_v2
    cuStreamQuery cuStreamWaitEvent

    cublasDestroy_v2 cublasSetStream_v2 cublasDgemmStridedBatched cublasGemmEx
    cublasGemmStridedBatchedEx cublasHgemmStridedBatched cublasSgemmStridedBatched cublasDgemm_v2
    cublasSgemm_v2

    curandDestroyGenerator curandGenerateNormal curandGenerateNormalDouble curandGenerateUniform
    curandGenerateUniformDouble curandSetPseudoRandomGeneratorSeed curandSetStream

    __cudaInitModule __cudaLaunchKernel __cudaLaunchKernel_ptsz __cudaPopCallConfiguration
    __cudaPushCallConfiguration __cudaRegisterFatBinaryEnd __cudaRegisterFunction __cudaRegisterVar
    __cudaUnregisterFatBinary cudaFuncSetAttribute cudaGetLastError cudaLaunchKernel
    cudaLaunchKernel_ptsz cudaMemsetAsync_ptsz cudaPeekAtLastError
}
