//! Calls that allocate nothing that is counted, and so only have to succeed.
//! The C calling convention lets them ignore their arguments.

use crate::status::{SUCCESS, Status, answer};

/// Stands for any object that has no state here.
pub const HANDLE: usize = 0x3000;

macro_rules! create {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(out: Option<&mut usize>) -> Status {
            answer(out, || Ok(HANDLE))
        }
    )*};
}

macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> Status {
            SUCCESS
        }
    )*};
}

create! {
    cuEventCreate cuStreamCreate cuStreamCreateWithPriority cublasCreate_v2 curandCreateGenerator __cudaGetKernel
}

succeed! {
    cuCtxDestroy_v2 cuEventDestroy_v2 cuEventQuery cuEventRecord cuFuncSetAttribute cuFuncSetCacheConfig
    cuLaunchKernel cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2 cuMemcpyPeerAsync
    cuMemsetD8_v2 cuMemsetD8Async cuStreamDestroy_v2 cuStreamQuery cuStreamWaitEvent

    cublasDestroy_v2 cublasSetStream_v2 cublasDgemmStridedBatched cublasGemmEx cublasGemmStridedBatchedEx
    cublasHgemmStridedBatched cublasSgemmStridedBatched cublasDgemm_v2 cublasSgemm_v2

    curandDestroyGenerator curandGenerateNormal curandGenerateNormalDouble curandGenerateUniform
    curandGenerateUniformDouble curandSetPseudoRandomGeneratorSeed curandSetStream

    __cudaInitModule __cudaLaunchKernel __cudaLaunchKernel_ptsz __cudaPopCallConfiguration
    __cudaPushCallConfiguration __cudaRegisterFatBinaryEnd __cudaRegisterFunction __cudaRegisterVar
    __cudaUnregisterFatBinary cudaFuncSetAttribute cudaGetLastError cudaLaunchKernel cudaLaunchKernel_ptsz
    cudaMemsetAsync_ptsz cudaPeekAtLastError
}
