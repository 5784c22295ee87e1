"""How a sentence's word vectors become one."""
