const HIDDEN = '…';

const NAMED = /([?&][^=&]*(?:key|token|secret|passw|auth|sig|credential)[^=&]*=)[^&]+/gi;
const ORIGIN = /^[^/]*\/\/[^/?#]*/;
const PIECE = /[^/?&=;#]{16,}/g;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;

/** Words and versions make a few changes between digits, small letters and capitals. Random text makes many. */
function looksRandom(piece: string): boolean {
  const changes = piece.match(/\d(?=[a-z])|[a-z](?=\d)/gi)?.length ?? 0;
  const humps = piece.match(/[a-z](?=[A-Z])/g)?.length ?? 0;
  return changes + humps >= 5 || UUID.test(piece) || /[a-z\d]{24}/i.test(piece);
}

/** Services put their key in the path, or in a parameter of any name. */
export function withoutSecrets(address: string): string {
  const [origin = ''] = ORIGIN.exec(address) ?? [];
  const rest = address.slice(origin.length).replace(NAMED, `$1${HIDDEN}`);
  return origin + rest.replace(PIECE, (piece) => (looksRandom(piece) ? HIDDEN : piece));
}

/** Also true of an address as it was shown, which would not work if it were saved. */
export function holdsSecret(address: string): boolean {
  return withoutSecrets(address).includes(HIDDEN);
}
