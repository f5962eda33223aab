package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"caudal/internal/access"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
)

var txnAPIs = []api{
	serve(0, 3, addPartitionsToTxn), // later versions are between Kafka's brokers
	serve(0, 4, addOffsetsToTxn),
	serve(0, 5, endTxn),
	serve(0, 6, txnOffsetCommit),
	serve(0, 1, writeTxnMarkers),
	serve(0, 0, describeProducers),
	serve(0, 0, describeTransactions),
	serve(0, 2, listTransactions),
}

var txnErrors = []errorMapping{
	{access.ErrTransactionDenied, kerr.TransactionalIDAuthorizationFailed},
	{txn.ErrInvalidName, kerr.InvalidRequest},
	{txn.ErrInvalidTimeout, kerr.InvalidTransactionTimeout},
	{txn.ErrNotFound, kerr.TransactionalIDNotFound},
	{txn.ErrWrongProducer, kerr.InvalidProducerIDMapping},
	{txn.ErrFenced, kerr.InvalidProducerEpoch},
	{txn.ErrConcurrent, kerr.ConcurrentTransactions},
	{txn.ErrInvalidState, kerr.InvalidTxnState},
	{txn.ErrNotAdded, kerr.InvalidTxnState},
	{txn.ErrTooLarge, kerr.InvalidRequest},
	{txn.ErrTooMany, kerr.PolicyViolation},
	{partition.ErrTransactionEnded, kerr.InvalidTxnState},
	{partition.ErrInTransaction, kerr.InvalidTxnState},
	{partition.ErrNoTransaction, kerr.InvalidTxnState},
}

// coordinatorCode is errorCode for a request to a transaction's coordinator, whose
// newer versions know PRODUCER_FENCED (KIP-588).
func coordinatorCode(err error, knowsFenced bool) int16 {
	if knowsFenced && errors.Is(err, txn.ErrFenced) {
		return kerr.ProducerFenced.Code
	}
	return errorCode(err)
}

// writeRefusal is the error for a write or an offset commit, whose newer versions
// know TRANSACTION_ABORTABLE (KIP-890).
func writeRefusal(err error, knowsAbortable bool) error {
	if knowsAbortable && errors.Is(err, txn.ErrNotAdded) {
		return recoded{err, kerr.TransactionAbortable}
	}
	return err
}

// recoded is an error's message under another code.
type recoded struct {
	error
	code *kerr.Error
}

func (r recoded) Unwrap() error { return r.code }
