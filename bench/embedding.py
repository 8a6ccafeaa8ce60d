"""One pass of a BERT model over passages, on the GPU if there is one, that makes three data sets.

- "text": for each passage, the mean of the last layer's states, normalised.
- "wide": the same for each of the last four layers, side by side.
- "tokens": the last layer's normalised state of each word piece.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.arrays import require, to_numpy

MOST_TOKENS = 64
PASSAGES_PER_BATCH = 1024
WIDE_LAYERS = 4
UNUSED = -1


def embed(
    passages: Sequence[str], model: str, queries: int, token_rows: int
) -> dict[str, NDArray[np.float16]]:
    """Returns the three sets by name. Each starts with `queries` vectors, to be its queries.

    The queries of "tokens" are a random sample of the word pieces of the first `queries` passages.
    Its rows are the first `token_rows` word pieces of the other passages.
    """
    torch, transformers = require("torch"), require("transformers")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder = transformers.AutoModel.from_pretrained(model).to(device, torch.float32).eval()
    normalize, dim = torch.nn.functional.normalize, encoder.config.hidden_size

    host_ids, host_lengths = _tokenize(passages, model)
    host_places = _token_places(host_lengths, queries, token_rows)
    ids, lengths, places = (
        torch.asarray(array, device=device) for array in (host_ids, host_lengths, host_places)
    )
    wide = torch.empty(len(passages), WIDE_LAYERS * dim, dtype=torch.float16, device=device)
    tokens = torch.empty(queries + token_rows, dim, dtype=torch.float16, device=device)
    with torch.no_grad():
        # Passages of similar length share a batch, so that little of it is padding.
        for batch in lengths.argsort(stable=True).split(PASSAGES_PER_BATCH):
            width = int(lengths[batch].max())
            mask = torch.arange(width, device=device) < lengths[batch, None]
            layers = encoder(
                input_ids=ids[batch, :width], attention_mask=mask.long(), output_hidden_states=True
            ).hidden_states[-WIDE_LAYERS:]
            pooled = [normalize((states * mask[..., None]).sum(1)) for states in layers]
            wide[batch] = torch.cat(pooled, dim=1).half()
            own_places = places[batch, :width]
            is_used = own_places != UNUSED
            tokens[own_places[is_used]] = normalize(layers[-1][is_used]).half()
    sets = {"text": wide[:, -dim:].contiguous(), "wide": wide, "tokens": tokens}
    return {name: to_numpy(vectors) for name, vectors in sets.items()}


def count_word_pieces(passages: Sequence[str], model: str) -> NDArray[np.int64]:
    """How many vectors each passage has in the set "tokens"."""
    return _tokenize(passages, model)[1] - 2


def _tokenize(passages: Sequence[str], model: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns each passage's token ids, padded to MOST_TOKENS, and how many are not padding."""
    tokenizer = require("transformers").AutoTokenizer.from_pretrained(model).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    ids = np.zeros((len(passages), MOST_TOKENS), np.int64)
    lengths = np.empty(len(passages), np.int64)
    for number, encoding in enumerate(tokenizer.encode_batch_fast(passages)):
        lengths[number] = len(encoding)
        ids[number, : len(encoding)] = encoding.ids
    return ids, lengths


def _token_places(lengths: NDArray[np.int64], queries: int, rows: int) -> NDArray[np.int64]:
    """Returns, for each position in each passage, its index in the set "tokens", or UNUSED."""
    positions = np.arange(MOST_TOKENS)
    is_piece = (positions > 0) & (positions < lengths[:, None] - 1)  # Neither [CLS] nor [SEP].
    pieces, query_pieces = np.flatnonzero(is_piece), int(is_piece[:queries].sum())
    places = np.full(is_piece.size, UNUSED, np.int64)
    sample = np.random.default_rng(0).choice(pieces[:query_pieces], queries, replace=False)
    places[sample] = np.arange(queries)
    places[pieces[query_pieces:][:rows]] = queries + np.arange(rows)
    return places.reshape(is_piece.shape)
