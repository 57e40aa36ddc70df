//! The messages in which other programs say that memory ran out, and whose memory that is.

use crate::domain::record::OomCause::{self, Card, Host, Program};

/// A message with one of these is about something else, whatever it goes on to quote.
const OTHER_PROBLEMS: &[&str] = &[
    // Python's errors for a mistake in the code.
    "assertionerror:",
    "attributeerror:",
    "cannot import name",
    "filenotfounderror:",
    "indexerror:",
    "keyerror:",
    "modulenotfounderror:",
    "nameerror:",
    "syntaxerror:",
    "typeerror:",
    // TensorFlow raises its `ResourceExhaustedError` for these too.
    "no space left",
    "quota",
    "too many open files",
    // A library was loaded too late, or an access went astray.
    "in static tls block",
    "out of memory bounds",
];

/// What follows one of these is advice or a possibility, and has not happened.
const HYPOTHETICALS: &[&str] = &[
    " avoid ",
    " avoids ",
    " can cause ",
    " could cause ",
    " if ",
    " in case ",
    " may cause ",
    " might ",
    " or else ",
    " otherwise ",
    " prevent ",
    " prevents ",
    " risk ",
    " risks ",
    " when you ",
    " will cause ",
    " would ",
];

/// Each message, as the parts in lower case that it contains. The first that matches gives the
/// cause, so a general message comes after the specific ones that include it.
const MESSAGES: &[(&[&str], OomCause)] = &[
    // The host's memory, in messages that would also pass for a card's.
    (&["cudamallochost", "out of memory"], Host),
    (&["cudahostalloc", "out of memory"], Host),
    (&["pinned", "out of memory"], Host),
    (&["cudnn_status_internal_error_host_allocation_failed"], Host),
    (&["to allocate cuda_host buffer"], Host),
    (&["oom when allocating", "device:cpu:"], Host),
    (&["java.lang.outofmemoryerror:"], Host),
    (&["ray.exceptions.outofmemoryerror:"], Host),
    // CUDA's driver and runtime, and PyTorch and llama.cpp on top of them.
    (&["cuda_error_out_of_memory"], Card),
    (&["cudaerrormemoryallocation"], Card),
    (&["cuda", "out of memory"], Card),
    (&["gpu", "out of memory"], Card),
    (&["hip out of memory"], Card),
    (&["outofmemoryerror:"], Card),
    // cuBLAS, cuDNN, cuSOLVER, cuSPARSE, cuFFT and cuRAND.
    (&["_status_alloc_failed"], Card),
    (&["cufft_alloc_failed"], Card),
    (&["curand_status_allocation_failed"], Card),
    (&["cudnn_status_internal_error_device_allocation_failed"], Card),
    (&["cuda error: the resource allocation failed"], Card),
    // llama.cpp, also inside Ollama.
    (&["to allocate cuda", "buffer"], Card),
    (&["erroroutofdevicememory"], Card),
    (&["to allocate cpu", "buffer"], Host),
    (&["cpu_buffer_type_alloc_buffer: failed to allocate"], Host),
    (&["insufficient memory (attempted to allocate"], Host),
    (&["failed to allocate buffer"], Program),
    (&["failed to allocate compute"], Program),
    (&["unable to allocate backend buffer"], Program),
    // Ollama.
    (&["requires more system memory"], Host),
    (&["model request too large for system"], Host),
    (&["memory layout cannot be allocated with num_gpu = 0"], Host),
    (&["memory layout cannot be allocated"], Program),
    (&["failed to commit memory for model"], Program),
    (&["failed to reserve graph"], Program),
    // TensorFlow and JAX. `RESOURCE_EXHAUSTED` alone is also what a server's rate limit says.
    (&["oom when allocating", "device:gpu:"], Card),
    (&["dst tensor is not initialized"], Card),
    (&["failed to allocate request for", "on device"], Card),
    (&["resource_exhausted: out of memory allocating"], Host),
    (&["oom when allocating"], Program),
    // PyTorch on a CPU, Python and NumPy, C++, Rust, the C library, GNU's tools, Go, Node.js and R.
    (&["defaultcpuallocator:", "memory"], Host),
    (&["memoryerror:"], Host),
    (&["unable to allocate", "for an array"], Host),
    (&["std::bad_alloc"], Host),
    (&["memory allocation of", "bytes failed"], Host),
    (&["cannot allocate memory"], Host),
    (&["can't allocate memory"], Host),
    (&["malloc: cannot allocate"], Host),
    (&["memory exhausted"], Host),
    (&["runtime: out of memory"], Host),
    (&["heap out of memory"], Host),
    (&["cannot allocate vector of size"], Host),
    // Any of them, without saying whose memory it is.
    (&["resourceexhaustederror"], Program),
    (&["no executable batch size found"], Program),
    (&["failed to allocate memory"], Program),
    (&["out of memory"], Program),
];

/// Whose memory ran out, if that is what one error message says.
pub fn oom_cause(message: &str) -> Option<OomCause> {
    let mut text = format!(" {}", message.trim().to_lowercase());
    // Python prints an exception that has no message as its bare type, such as `MemoryError`.
    let last_part = text.trim_start().rsplit(": ").next().unwrap_or_default();
    if !last_part.contains(' ') {
        text.push(':');
    }
    if text.starts_with(" assert ") || OTHER_PROBLEMS.iter().any(|phrase| text.contains(phrase)) {
        return None;
    }
    if let Some(start) = HYPOTHETICALS.iter().filter_map(|phrase| text.find(phrase)).min() {
        text.truncate(start);
    }
    for (parts, cause) in MESSAGES {
        if parts.iter().all(|part| text.contains(part)) {
            return Some(*cause);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_cause(cause: Option<OomCause>, messages: &[&str]) {
        for message in messages {
            assert_eq!(oom_cause(message), cause, "{message}");
        }
    }

    #[test]
    fn a_cards_memory() {
        let messages = [
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
            "torch.OutOfMemoryError: Allocation on device",
            "torch.cuda.OutOfMemoryError",
            "RuntimeError: CUDA error: out of memory",
            "RuntimeError: CUDA driver error: out of memory",
            "RuntimeError: Triton Error [CUDA]: out of memory",
            "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
            "RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
            "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
            "Error: DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")",
            "what():  std::bad_alloc: cudaErrorMemoryAllocation: out of memory",
            "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000 bytes",
            "cudaMalloc failed: out of memory",
            "CUDA error 2 at ggml-cuda.cu:359: out of memory",
            "llama_model_load: error loading model: unable to allocate CUDA0 buffer",
            "Error: llama runner process has terminated: cudaMalloc failed: out of memory",
            "OOM when allocating tensor with shape[16,64] and type float on \
             /job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc",
        ];
        assert_cause(Some(Card), &messages);
    }

    #[test]
    fn the_hosts_memory() {
        let messages = [
            "MemoryError",
            "train.py: MemoryError",
            "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 256. TiB for an array",
            "RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. DefaultCPUAllocator: \
             can't allocate memory: you tried to allocate 140737488355328 bytes.",
            "OSError: [Errno 12] Cannot allocate memory",
            "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 3518 bytes.",
            "OOM when allocating tensor with shape[1,416] and type float on \
             /job:localhost/replica:0/task:0/device:CPU:0 by allocator cpu",
            "terminate called after throwing an instance of 'std::bad_alloc'",
            "memory allocation of 1099511627776 bytes failed",
            "ggml_backend_cpu_buffer_type_alloc_buffer: failed to allocate buffer of size 4379",
            "llama_model_load: error loading model: unable to allocate CPU buffer",
            "ggml_cuda_host_malloc: failed to allocate 16000.00 MiB of pinned memory: out of memory",
            "Error: model requires more system memory (164.8 GiB) than is available (13.4 GiB)",
            "Error: model request too large for system",
            "dd: memory exhausted by input buffer of size 1099511627776 bytes (1.0 TiB)",
        ];
        assert_cause(Some(Host), &messages);
    }

    #[test]
    fn memory_that_is_not_named() {
        let messages = [
            "ResourceExhaustedError: OOM when allocating tensor",
            "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 629 bytes.",
            "llama_kv_cache_init: failed to allocate buffer for kv cache",
            "Error: 500 Internal Server Error: memory layout cannot be allocated with num_gpu = 26",
        ];
        assert_cause(Some(Program), &messages);
    }

    #[test]
    fn messages_that_only_look_alike() {
        let messages = [
            "AttributeError: module 'torch.cuda' has no attribute 'OutOfMemoryError'",
            "NameError: name 'CUDA_ERROR_OUT_OF_MEMORY' is not defined",
            "AssertionError: expected CUDA out of memory",
            "error: the handler does not catch MemoryError",
            "429 RESOURCE_EXHAUSTED: too many requests",
            "ResourceExhaustedError: ckpt/part-0; No space left on device",
            "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
            "RuntimeError: CUDA error: an illegal memory access was encountered",
            "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_SUPPORTED",
            "OutOfResources: out of resource: shared memory, Required: 135168",
            "peak memory allocation of 3 GiB",
        ];
        assert_cause(None, &messages);
    }
}
