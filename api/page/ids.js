// Ids that the page makes for conversations and messages.

export const newId = (prefix = "chat") =>
  `${prefix}-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
