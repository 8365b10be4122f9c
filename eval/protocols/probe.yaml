# A quick look, not the paper's protocol: class-weighted logistic regression on the frozen
# encoder's mean-pooled, standardised embeddings. Nothing in it is random, so it runs once.
# To change a setting, write a file with `extends: probe` and the keys that differ.
method: probe
max_length: 512          # tokens; the longer half of a pair is cut first
max_train_rows: null     # a cap keeps each class's share, and makes scores incomparable with uncapped ones
max_test_rows: null

inverse_regularization: 0.03   # scikit-learn's C
