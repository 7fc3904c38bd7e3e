"""Language models, from GGUF files and Hugging Face folders. Text needs the extra `llm`."""

from weft._records import GeneratedToken, LanguageModelInfo
from weft.llm._model import LanguageModel
from weft.llm._options import GenerateOptions

__all__ = ["GenerateOptions", "GeneratedToken", "LanguageModel", "LanguageModelInfo"]
