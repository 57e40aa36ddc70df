//! Stands in for a GGUF file's tensors where only allocations are counted.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use candle_core::quantized::gguf_file::Content;

use crate::meter::owners;
use crate::model::random;

/// An endless file whose reads succeed without writing to the buffer. The buffer's pages are then
/// never touched, so a prediction takes no real memory for the weights.
pub struct NoOpReader {
    /// By their place in the file. A seek to there tells `--explain` which weight is loaded next.
    tensors: HashMap<u64, StoredTensor>,
}

struct StoredTensor {
    name: String,
    /// candle dequantizes the embedding and the norms as soon as it has read them.
    bytes_in_f32: u64,
}

impl NoOpReader {
    pub fn new(header: &Content) -> Self {
        let mut tensors = HashMap::new();
        for (name, info) in &header.tensor_infos {
            let bytes_in_f32 =
                random::elements(&info.shape).saturating_mul(size_of::<f32>() as u64);
            let place = header.tensor_data_offset.saturating_add(info.offset);
            tensors.insert(place, StoredTensor { name: name.clone(), bytes_in_f32 });
        }
        Self { tensors }
    }
}

impl Read for NoOpReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.len())
    }
}

impl Seek for NoOpReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if let SeekFrom::Start(place) = target
            && let Some(tensor) = self.tensors.get(&place)
        {
            owners::expect_weight(&tensor.name, tensor.bytes_in_f32);
        }
        Ok(u64::MAX)
    }
}
