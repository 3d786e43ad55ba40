"""The switches of sentence-transformers."""

import torch
from sentence_transformers import SentenceTransformer, models

from advice.harness import KIB
from advice.switches import Work


# Example: keep_embeddings
# Line: sentence_transformers/[Ss]entence* encode
# Operation: cpu
# Copies: DtoH
# Checked: sentence-transformers 5.3.0 and 6.0.1
# Fix: `encode` fetches the embeddings of each batch before it prepares the next. Pass `convert_to_tensor=True`, and
#   fetch the result once, with `.cpu().numpy()`.
# Trap: All embeddings then stay on the GPU until the call returns, so split a very large corpus.
def keep_embeddings(work: Work) -> None:
    work.prepare(steps=200, size=4 * KIB)
    words = [f"word{letter}" for letter in "abcdefgh"]
    sentences = [" ".join(words[: 1 + step % len(words)]) for step in range(4 * work.steps)]
    torch.manual_seed(0)
    model = SentenceTransformer(modules=[models.BoW(words), models.Dense(len(words), 4)], device="cuda")
    if work.start() == "slow":
        embeddings = model.encode(sentences, batch_size=4)
    else:
        embeddings = model.encode(sentences, batch_size=4, convert_to_tensor=True).cpu().numpy()
    work.log(embeddings.tolist())
