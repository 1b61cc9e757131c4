"""What a converted model is made from."""

# Raise this whenever a change to the conversion changes a vector: it is in the fingerprint.
RECIPE = 1

REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
OPTIONAL_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")
