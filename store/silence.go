package store

// MaxImportedSilence is the longest time without a request that counts as uptime within a run
// named "import". Every [Member] splits such a run where it has a longer one.
const MaxImportedSilence = maxImportedSilence
