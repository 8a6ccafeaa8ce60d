<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="handing-901">
 <MEMBERS>
  <MEMBER name="donate" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Agent"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Recipient"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP PP.recipient" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS/></NP>
    <PREP value="to"><SELRESTRS/></PREP>
    <NP value="Recipient"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES>
  <VNSUBCLASS ID="handing-901-1">
   <MEMBERS>
    <MEMBER name="give" grouping="" wn="" features=""/>
    <MEMBER name="hand" grouping="" wn="" features=""/>
    <MEMBER name="lend" grouping="" wn="" features=""/>
    <MEMBER name="send" grouping="" wn="" features=""/>
   </MEMBERS>
   <THEMROLES/>
   <FRAMES>
    <FRAME>
     <DESCRIPTION descriptionNumber="0" primary="NP V NP-Dative NP" secondary="" xtag=""/>
     <EXAMPLES/>
     <SYNTAX>
      <NP value="Agent"><SYNRESTRS/></NP>
      <VERB/>
      <NP value="Recipient"><SYNRESTRS/></NP>
      <NP value="Theme"><SYNRESTRS/></NP>
     </SYNTAX>
     <SEMANTICS/>
    </FRAME>
   </FRAMES>
   <SUBCLASSES/>
  </VNSUBCLASS>
 </SUBCLASSES>
</VNCLASS>
